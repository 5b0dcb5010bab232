"""Benchmarks, and the ways that their scores reach the user."""
