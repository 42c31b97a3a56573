"""Training the language model over sentences."""
