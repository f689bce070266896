"""Scores of unstale on public, labelled data. `bench/README.md` describes each set and its metric."""
