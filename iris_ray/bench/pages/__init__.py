"""Tasks on whole web pages: which control does a model pick, beside word overlap and the released default?"""
