"""Text as an index sees it: passages and words."""
