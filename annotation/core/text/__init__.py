"""Tokenization, segmentation, string matching and markup."""
