"""Trains a CRF and a BERT tagger on approved sentences, behind one interface."""
