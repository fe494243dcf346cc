"""Small files for the tests of readers."""

from pathlib import Path

#: Each version of our format, for each kind of spec. These files never change: every later release must read them.
VERSION_1 = Path(__file__).parent / "version_1"
VERSION_2 = Path(__file__).parent / "version_2"

BIF = """network lawn { property note = (1, 2); }
variable rain { type discrete [ 2 ] { no, yes }; }
variable tap { type discrete [ 3 ] { off, low, high }; }
variable grass { type discrete [ 2 ] { dry, wet }; }
probability ( rain ) { table 0.8, 0.2; }
probability ( tap ) { table 0.5, 0.3, 0.2; }
probability ( grass | rain, tap ) {
  (no, off) 1, 0;
  (yes, off) 0.2, 0.8;
  (no, low) 0.6, 0.4;
  default 0.1, 0.9;
}
"""

JAVABAYES = """// a comment with a " in it
network "lawn; {}" { /* and { one
that runs on */ }
variable "rain" { type discrete[2] { "no" "yes" }; property "position = (1, 2)" ; }
variable "tap" { property "url = http://x"; type discrete[3] { "off" "low" "high" }; }
variable "grass" { type discrete[2] { "dry" "wet" }; }
probability ( "grass" "rain" "tap" ) { table 1 .6 .1 .2 .1 .1   0 .4 .9 .8 .9 .9; }
probability ( "rain" ) { table 0.8 // p(no);
  2.0E-1; }
probability ( "tap" ) { table 0.5 0.3 0.2; }
"""

XMLBIF = """<?xml version="1.0"?>
<!DOCTYPE BIF [ <!ELEMENT BIF ( NETWORK )*> <!ATTLIST VARIABLE TYPE (nature|decision|utility) "nature"> ]>
<BIF VERSION="0.3" xmlns="urn:example:xmlbif"><NETWORK><NAME>lawn</NAME>
<VARIABLE><NAME>rain</NAME><OUTCOME>no</OUTCOME><OUTCOME> yes </OUTCOME></VARIABLE>
<VARIABLE TYPE="nature"><NAME>tap</NAME><OUTCOME>off</OUTCOME><OUTCOME>low</OUTCOME><OUTCOME>high</OUTCOME></VARIABLE>
<VARIABLE><NAME>grass</NAME><OUTCOME>dry</OUTCOME><OUTCOME>wet</OUTCOME></VARIABLE>
<DEFINITION><FOR>rain</FOR><TABLE>0.8 0.2</TABLE></DEFINITION>
<DEFINITION><FOR>tap</FOR><TABLE>0.5 0.3 0.2</TABLE></DEFINITION>
<DEFINITION><FOR>grass</FOR><GIVEN>rain</GIVEN><GIVEN>tap</GIVEN>
<TABLE>1 0 .6 .4 .1 .9 <!-- rain --> .2 .8 .1 .9 .1 .9</TABLE></DEFINITION>
</NETWORK></BIF>
"""

HUGIN = """class lawn { inputs = (); HR_Desc = "50% \\"wet\\"; {}";
node rain { states = ("no" "yes"); }
discrete node tap { label = "Tap"; states = ("off" "low" "high"); }
node grass { states = ("dry" "wet"); }
potential (rain) { data = (8 2); }
potential (tap |) { data = (0.5 0.3 0.2); }
potential (grass | rain tap) {
  data = (((1 0) (6 4) (1 9)) % rain=no; "
          ((2 8) (1 9) (1 9)));
  experience = ((1 1 1) (1 1 1));
}
}
"""

XDSL = """<?xml version="1.0" encoding="ISO-8859-1"?>
<smile version="1.0" id="lawn"><nodes>
<cpt id="rain"><state id="no"/><state id="yes"/><probabilities>0.8 0.2</probabilities></cpt>
<cpt id="tap"><state id="off"/><state id="low"/><state id="high"/><probabilities>0.5 0.3 0.2</probabilities></cpt>
<cpt id="grass"><state id="dry"/><state id="wet"/><parents>rain tap</parents>
<probabilities>1 0 .6 .4 .1 .9 .2 .8 .1 .9 .1 .9</probabilities></cpt>
</nodes></smile>
"""

XDSL_DERIVED = XDSL.replace(
    "</nodes>",
    """<deterministic id="both"><state id="no"/><state id="yes"/><parents>rain grass</parents>
<resultingstates>no no no yes</resultingstates></deterministic>
<noisymax id="mud"><state id="deep"/><state id="thin"/><state id="none"/><parents>rain tap</parents>
<strengths>1 0 1 2 0</strengths>
<parameters>.5 .25 .25  0 0 1   0 .5 .5  .25 .25 .5  0 0 1   0 0 1</parameters></noisymax>
</nodes>""",
)

UAI = """BAYES
3
2 3 2
3
1 0
1 1
3 0 1 2  # grass
2 0.8 0.2
3 0.5 0.3 0.2
12 1 0 .6 .4 .1 .9 .2 .8 .1 .9 .1 .9
"""

#: One network in each format, but for UAI, which has no names.
LAWNS = {"a.bif": BIF, "b.bif": JAVABAYES, "c.xml": XMLBIF, "d.net": HUGIN, "e.xdsl": XDSL}


def written(folder, name, content):
    path = folder / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path
