"""The index's file: its format, reading, writing, erasure, repair and migration."""
