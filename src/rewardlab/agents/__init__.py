"""Agents. Each has light settings, a learner that owns its loop, and a policy made from plain arrays."""
