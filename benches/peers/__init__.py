"""Adapters that give each other library its best case."""
