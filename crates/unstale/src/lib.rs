//! Keeps a RAG index true to the live web.
