"""Reading plain text: sentences, search terms and identifiers."""
