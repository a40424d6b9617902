"""Sentences with random names, which a model can label from their context."""

from random import Random

from tests.support.jobs import make_tagged_record

TEMPLATES = ["Yesterday {} flew to {}.", "We met {} in {} again.", "Then {} moved to {}."]


def generate_name(random):
    return "".join(random.choices("bdfgklmnprstvz", k=2) + random.choices("aeiou", k=2)).title()


def generate_training_records(count, seed=0, labels=("PER", "LOC"), per_document=None):
    random, records = Random(seed), []
    for number in range(count):
        person, location = generate_name(random) + "r", generate_name(random) + "n"
        text = random.choice(TEMPLATES).format(person, location)
        extra_fields = {"document": f"{seed}-{number // per_document}"} if per_document else {}
        records.append(
            make_tagged_record(text, *zip((person, location), labels, strict=True), **extra_fields)
        )
    return records
