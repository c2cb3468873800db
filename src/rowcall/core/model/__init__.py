"""What is measured, what is remembered, and the words that a result is made of."""
