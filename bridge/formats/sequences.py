from bridge.formats.sequence_files import load_sequences as load_sequences
