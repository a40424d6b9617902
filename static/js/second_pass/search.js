// The search results page, with inline editing of each sentence.

import { getElement, SentenceList, setup } from "./list.js";

new SentenceList().appendRows(getElement("sheets"), setup.sentences);
