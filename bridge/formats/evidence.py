from bridge.formats.evidence_files import load_evidence as load_evidence
