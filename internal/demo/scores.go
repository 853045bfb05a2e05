package demo

import (
	"math/rand/v2"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
)

const scoresName = "demo-scores"

var (
	games   = []string{"comet-chase", "deep-dive", "tower-stack", "word-mill"}
	regions = []string{"africa", "americas", "asia", "europe"}
	badges  = []string{"first-win", "flawless", "night-owl", "speedrun"}
)

// score is one player's best at one game.
type score struct {
	Player   string    `dynamodbav:"player"`
	Game     string    `dynamodbav:"game"`
	Region   string    `dynamodbav:"region"`
	Score    int       `dynamodbav:"score"`
	PlayedAt time.Time `dynamodbav:"played_at"`
	Badges   []string  `dynamodbav:"badges,stringset,omitempty"`
	Record   record    `dynamodbav:"record"`
}

type record struct {
	Wins   int `dynamodbav:"wins"`
	Losses int `dynamodbav:"losses"`
}

func scoresTable() *dynamodb.CreateTableInput {
	return &dynamodb.CreateTableInput{
		TableName:            new(scoresName),
		AttributeDefinitions: append(attributes("S", "player", "game", "region", "played_at"), attributes("N", "score")...),
		KeySchema:            keys("player", "game"),
		LocalSecondaryIndexes: []types.LocalSecondaryIndex{
			{IndexName: new("by_time"), KeySchema: keys("player", "played_at"), Projection: everything},
		},
		GlobalSecondaryIndexes: []types.GlobalSecondaryIndex{
			{IndexName: new("by_game"), KeySchema: keys("game", "score"), Projection: everything},
			{IndexName: new("by_region"), KeySchema: keys("game", "region", "score"), Projection: everything},
		},
	}
}

func players() (handles []string) {
	for _, color := range []string{"amber", "cobalt", "crimson", "jade", "silver", "violet"} {
		for _, animal := range []string{"badger", "fox", "heron", "lynx", "otter", "wren"} {
			handles = append(handles, color+"-"+animal)
		}
	}
	return handles
}

func scoreItems(now time.Time) (scores []score) {
	random := rand.New(rand.NewPCG(1, 1))
	for _, player := range players() {
		region := regions[random.IntN(len(regions))]
		for _, game := range games {
			s := score{
				Player: player, Game: game, Region: region, Score: 10 * random.IntN(10_000),
				PlayedAt: now.Add(-time.Duration(random.IntN(30*24*60)) * time.Minute),
				Record:   record{Wins: random.IntN(60), Losses: random.IntN(40)},
			}
			if earned := random.IntN(len(badges) + 1); earned > 0 {
				s.Badges = badges[:earned]
			}
			scores = append(scores, s)
		}
	}
	return scores
}
