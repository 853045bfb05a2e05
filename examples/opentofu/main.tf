# A table with global indexes, time to live, a stream and point-in-time recovery.

terraform {
  required_providers {
    aws = {
      source  = "hashicorp/aws"
      version = "~> 6.46"
    }
  }
}

variable "endpoint" {
  type    = string
  default = "http://127.0.0.1:8000"
}

variable "indexes" {
  description = "String attributes to index, each sorted by placed_at."
  type        = set(string)
  default     = ["customer", "stage"]
}

variable "stream_view" {
  type    = string
  default = "NEW_AND_OLD_IMAGES"
}

variable "recovery_days" {
  type    = number
  default = 7
}

provider "aws" {
  region = "us-east-1"

  # Without --credentials, Millrace accepts any key. With it, use the AWS variables in place of these.
  access_key = "local"
  secret_key = "local"

  # Millrace has no STS, IAM or instance metadata.
  skip_credentials_validation = true
  skip_requesting_account_id  = true
  skip_metadata_api_check     = true

  endpoints {
    dynamodb = var.endpoint
    sts      = var.endpoint
    iam      = var.endpoint
  }
}

resource "aws_dynamodb_table" "orders" {
  name         = "tofu-orders"
  billing_mode = "PAY_PER_REQUEST"
  hash_key     = "id"

  dynamic "attribute" {
    for_each = setunion(["id", "placed_at"], var.indexes)
    content {
      name = attribute.value
      type = "S"
    }
  }

  dynamic "global_secondary_index" {
    for_each = var.indexes
    content {
      name            = "by_${global_secondary_index.value}"
      projection_type = "ALL"

      key_schema {
        attribute_name = global_secondary_index.value
        key_type       = "HASH"
      }
      key_schema {
        attribute_name = "placed_at"
        key_type       = "RANGE"
      }
    }
  }

  ttl {
    attribute_name = "expires_at"
    enabled        = true
  }

  stream_enabled   = true
  stream_view_type = var.stream_view

  point_in_time_recovery {
    enabled                 = true
    recovery_period_in_days = var.recovery_days
  }

  tags = {
    team = "checkout"
  }
}

output "stream_arn" {
  value = aws_dynamodb_table.orders.stream_arn
}
