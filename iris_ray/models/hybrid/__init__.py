"""The default model's family: a sentence encoder and a reranker read words, and a dual encoder reads pictures."""
