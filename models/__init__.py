"""The shipped models, each a short file on the public DSL, with their fitted weights."""
