import subprocess
import sys

import pytest

from annotation.core.ranking.entity_ranker import EntityRanker


@pytest.mark.filterwarnings("error")
def test_one_positive_example_ranks_a_text_with_a_name_first():
    texts = ["We met Mira there.", *(f"We met {count} friends there." for count in range(60))]
    ranker = EntityRanker(texts, [True] + [False] * 60)
    entity_score, other_score = ranker.score_texts(["They saw Oslo.", "They saw rain."])
    assert entity_score > other_score


def test_importing_the_ranker_does_not_import_scikit_learn():
    code = "import sys, annotation.core.ranking.entity_ranker; print(*sys.modules)"
    module_names = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"scipy", "sklearn"} & set(module_names)
