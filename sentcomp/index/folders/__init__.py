"""Between folders and an index: bringing it up to date, and extracting it."""
