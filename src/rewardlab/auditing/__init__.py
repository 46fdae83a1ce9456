"""Audits and repairs from start to report. The command line and Python users both come here."""
