"""The trackers' accuracy and speed."""
