"""Carries out one request, inside the child."""
