"""The catalyst arena: every model predicts the same scheduled event, field by field."""
