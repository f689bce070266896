"""A race between unstale and a LangChain pipeline. Each keeps the index of a real manual fresh across a release."""
