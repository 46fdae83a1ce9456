"""Environments: their settings, their dynamics, and the adapters to and from Gymnasium."""
