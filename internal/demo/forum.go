package demo

import (
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
)

const forumName = "demo-forum"

// post is a thread's opening, or a reply. A thread and its replies share a partition key.
type post struct {
	PK       string    `dynamodbav:"pk"`
	SK       string    `dynamodbav:"sk"`
	Author   string    `dynamodbav:"author"`
	PostedAt time.Time `dynamodbav:"posted_at"`
	Text     string    `dynamodbav:"text"`
	Votes    int       `dynamodbav:"votes"`

	// Only an opening has these, so only openings are in the index by_board.
	Board     string `dynamodbav:"board,omitempty"`
	Replies   *int   `dynamodbav:"replies,omitempty"`
	ExpiresAt int64  `dynamodbav:"expires_at,omitempty"`
}

// Each thread is its board, its opening and its replies.
var threads = [][]string{
	{"comet-chase", "How do you get past the second asteroid belt?", "Stay low, and boost only after the third rock.", "That worked, thanks!", "The shield from level one lasts long enough too."},
	{"comet-chase", "Is 100,000 points even possible?", "Nobody on the board has it yet.", "With a flawless run, just about."},
	{"comet-chase", "Controller or keyboard?"},
	{"deep-dive", "The air gauge drains faster below 400 m", "It does: pressure counts.", "Buy the second tank before the trench."},
	{"deep-dive", "Found a wreck east of the kelp forest 🐙", "Is there anything inside?", "A map, and one very cross octopus."},
	{"tower-stack", "Share your tallest tower", "212 floors, then the wind came.", "187 here.", "Wide blocks first, always."},
	{"tower-stack", "Do night levels score double?"},
	{"word-mill", "Does « naïve » count as five letters?", "Yes, accents are free."},
	{"news", "Double points until tomorrow", "See you on the leaderboard."},
}

func forumTable() *dynamodb.CreateTableInput {
	return &dynamodb.CreateTableInput{
		TableName:            new(forumName),
		AttributeDefinitions: attributes("S", "pk", "sk", "author", "board", "posted_at"),
		KeySchema:            keys("pk", "sk"),
		GlobalSecondaryIndexes: []types.GlobalSecondaryIndex{
			{IndexName: new("by_author"), KeySchema: keys("author", "posted_at"), Projection: everything},
			{IndexName: new("by_board"), KeySchema: keys("board", "posted_at"), Projection: everything},
		},
	}
}

func forumItems(now time.Time) (posts []post) {
	random, authors := rand.New(rand.NewPCG(2, 2)), players()[:8]
	for i, thread := range threads {
		board, texts := thread[0], thread[1:]
		opened := now.Add(-time.Duration(len(threads)-i) * 7 * time.Hour)
		for n, text := range texts {
			p := post{
				PK: fmt.Sprintf("THREAD#%d", i+1), SK: fmt.Sprintf("REPLY#%04d", n), Text: text, Votes: random.IntN(25),
				Author: authors[random.IntN(len(authors))], PostedAt: opened.Add(time.Duration(n) * 37 * time.Minute),
			}
			if n == 0 {
				p.SK, p.Board, p.Replies = "OPENING", board, new(len(texts)-1)
			}
			if board == "news" {
				p.ExpiresAt = now.Add(24 * time.Hour).Unix()
			}
			posts = append(posts, p)
		}
	}
	return posts
}
