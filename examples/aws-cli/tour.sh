#!/usr/bin/env bash
# A table's life with the AWS CLI v2: create, write, query, transact, read its stream, delete.
set -euo pipefail

export AWS_ENDPOINT_URL=${MILLRACE_ENDPOINT:-http://127.0.0.1:8000}
# Without --credentials, Millrace accepts any key.
export AWS_ACCESS_KEY_ID=${AWS_ACCESS_KEY_ID:-local} AWS_SECRET_ACCESS_KEY=${AWS_SECRET_ACCESS_KEY:-local}
export AWS_DEFAULT_REGION=us-east-1 AWS_DEFAULT_OUTPUT=text AWS_PAGER=
db() { aws dynamodb --endpoint-url "$AWS_ENDPOINT_URL" "$@"; }
streams() { aws dynamodbstreams --endpoint-url "$AWS_ENDPOINT_URL" "$@"; }

stream=$(db create-table --table-name cli-songs --billing-mode PAY_PER_REQUEST \
	--attribute-definitions AttributeName=artist,AttributeType=S AttributeName=title,AttributeType=S AttributeName=genre,AttributeType=S \
	--key-schema AttributeName=artist,KeyType=HASH AttributeName=title,KeyType=RANGE \
	--global-secondary-indexes 'IndexName=by_genre,KeySchema=[{AttributeName=genre,KeyType=HASH},{AttributeName=title,KeyType=RANGE}],Projection={ProjectionType=ALL}' \
	--stream-specification StreamEnabled=true,StreamViewType=NEW_IMAGE \
	--query TableDescription.LatestStreamArn)
trap 'db delete-table --table-name cli-songs >/dev/null' EXIT
db wait table-exists --table-name cli-songs

db transact-write-items --transact-items '[
	{"Put": {"TableName": "cli-songs", "Item": {"artist": {"S": "Traditional"}, "title": {"S": "Greensleeves"}, "genre": {"S": "folk"}}}},
	{"Put": {"TableName": "cli-songs", "Item": {"artist": {"S": "Traditional"}, "title": {"S": "Shenandoah"}, "genre": {"S": "folk"}}}}]'

db update-item --table-name cli-songs --key '{"artist": {"S": "Traditional"}, "title": {"S": "Shenandoah"}}' \
	--update-expression 'ADD plays :one' --expression-attribute-values '{":one": {"N": "1"}}'

echo "Folk songs, fetched one to a page:"
db query --table-name cli-songs --index-name by_genre --page-size 1 \
	--key-condition-expression 'genre = :g' --expression-attribute-values '{":g": {"S": "folk"}}' --query 'Items[].title.S'

echo "Played:"
db execute-statement --statement "SELECT title FROM \"cli-songs\" WHERE artist = 'Traditional' AND plays > 0" --query 'Items[].title.S'

echo "Changes:"
for shard in $(streams describe-stream --stream-arn "$stream" --query 'StreamDescription.Shards[].ShardId'); do
	iterator=$(streams get-shard-iterator --stream-arn "$stream" --shard-id "$shard" --shard-iterator-type TRIM_HORIZON --query ShardIterator)
	streams get-records --shard-iterator "$iterator" --query 'Records[].[eventName, dynamodb.Keys.title.S]'
done
