"""Operators and keywords that providers have removed, rebuilt on what replaced them."""
