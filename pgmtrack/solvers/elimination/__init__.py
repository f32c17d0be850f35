"""Dynamic programming: forests, and bucket elimination along a junction tree."""
