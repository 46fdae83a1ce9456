"""Grids and searches, and their Optuna studies."""

import warnings

# Optuna imports tqdm, which in a notebook without ipywidgets warns about a bar that is never shown.
warnings.filterwarnings("ignore", "IProgress not found")
