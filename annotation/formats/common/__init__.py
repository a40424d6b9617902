"""Conversions that several codecs share."""
