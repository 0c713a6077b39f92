"""Converting a user's inputs to one sample for each molecule."""
