"""Sends WQEs through the decoder alone, on the RTL or the reference."""

QUESTIONS = "questions.json"
ANSWERS = "answers.json"
"""The files that the two processes exchange."""
