"""Reading plain text: whose words it is, its sentences, search terms and identifiers."""
