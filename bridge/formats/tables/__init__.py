"""CSV and TSV: from text to rows, a header, and the meaning of cells."""
