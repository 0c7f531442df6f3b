"""The one exit. Every text that reaches a model is rendered, counted, fitted to its budget and recorded here."""
