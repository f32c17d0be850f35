"""The product as users call it: start-up, batches, and both interfaces."""
