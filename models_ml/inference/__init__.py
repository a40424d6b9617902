"""Loading pretrained models, running them and decoding their output."""
