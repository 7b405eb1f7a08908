# The default model's last stage: the head learns how far to trust each part, on the shortlist that is served.
# Give it words that the text models have not seen, since they are too sure of those that they have.
base: default-reranker
follows: default-reranker
shortlist: 16
lora: null
head: {learning_rate: 5.0e-4}
epochs: 2
