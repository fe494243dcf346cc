from bridge.formats.case_files import load_cases as load_cases
