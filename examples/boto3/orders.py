"""Orders with boto3's resource interface: batches, a conditional write, an index and paging."""

import os
from decimal import Decimal

import boto3
from boto3.dynamodb.conditions import Attr, Key

dynamodb = boto3.resource(
    "dynamodb",
    endpoint_url=os.environ.get("MILLRACE_ENDPOINT", "http://127.0.0.1:8000"),
    region_name="us-east-1",
    # Without --credentials, Millrace accepts any key.
    aws_access_key_id=os.environ.get("AWS_ACCESS_KEY_ID", "local"),
    aws_secret_access_key=os.environ.get("AWS_SECRET_ACCESS_KEY", "local"),
)

table = dynamodb.create_table(
    TableName="boto3-orders",
    BillingMode="PAY_PER_REQUEST",
    AttributeDefinitions=[
        {"AttributeName": "id", "AttributeType": "N"},
        {"AttributeName": "stage", "AttributeType": "S"},
    ],
    KeySchema=[{"AttributeName": "id", "KeyType": "HASH"}],
    GlobalSecondaryIndexes=[
        {
            "IndexName": "by_stage",
            "KeySchema": [
                {"AttributeName": "stage", "KeyType": "HASH"},
                {"AttributeName": "id", "KeyType": "RANGE"},
            ],
            "Projection": {"ProjectionType": "ALL"},
        }
    ],
)


def ship(order):
    """Ships an order once, however often it is called."""
    try:
        table.update_item(
            Key={"id": order},
            UpdateExpression="SET stage = :shipped",
            ConditionExpression=Attr("stage").eq("open"),
            ExpressionAttributeValues={":shipped": "shipped"},
        )
        return "shipped"
    except dynamodb.meta.client.exceptions.ConditionalCheckFailedException:
        return "refused"


try:
    table.wait_until_exists()
    with table.batch_writer() as batch:
        for n in range(100):
            batch.put_item(Item={"id": n, "stage": "open", "total": Decimal("19.99"), "labels": {"gift"}, "seal": b"\x00\xff"})

    print("Order 7:", ship(7), "then", ship(7))

    pages = dynamodb.meta.client.get_paginator("query").paginate(
        TableName=table.name,
        IndexName="by_stage",
        KeyConditionExpression=Key("stage").eq("open"),
        PaginationConfig={"PageSize": 30},
    )
    orders = [order for page in pages for order in page["Items"]]
    print(len(orders), "open orders, worth", sum(order["total"] for order in orders))
finally:
    table.delete()
    table.wait_until_not_exists()
