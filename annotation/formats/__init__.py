"""The registry of file formats, which `codecs` implements. This package does not import Django.

Every format is read into `Record` and written from it.
"""

from annotation.formats.codecs import (
    brat,
    cclue,
    conll,
    doccano,
    huggingface,
    inline,
    jsonl,
    label_studio,
    text,
    tmx,
    xml_corpus,
)
from annotation.formats.codecs.tabular import csv, xlsx

# Format detection uses the first format that matches.
_FORMATS_IN_DETECTION_ORDER = (
    xlsx.FORMAT,
    brat.FORMAT,
    tmx.FORMAT,
    xml_corpus.FORMAT,
    cclue.FORMAT,
    huggingface.FORMAT,
    label_studio.FORMAT,
    doccano.FORMAT,
    doccano.RELATIONS_FORMAT,
    jsonl.FORMAT,
    conll.FORMAT,
    csv.FORMAT,
    csv.TRIPLES_FORMAT,
    *inline.FORMATS,
    text.PARAGRAPHS_FORMAT,
    text.FORMAT,
)
FORMATS = {format.name: format for format in _FORMATS_IN_DETECTION_ORDER}
WRITERS = {format.name: format.writer for format in _FORMATS_IN_DETECTION_ORDER if format.writer}
