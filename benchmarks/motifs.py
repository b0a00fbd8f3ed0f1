"""Motifs and bulk properties of disordered regions, as regular expressions.

The motifs are simplified consensus patterns of well-known kinase sites, docking sites, degrons and
sorting signals. They are model-written, and are not the 66 of Lu et al.
"""

MOTIFS = {
    "proline-directed site": "[ST]P",
    "CDK site": "[ST]P.[KR]",
    "MAPK site": "P.[ST]P",
    "PKA site": "R[RK].[ST]",
    "PKB site": "R.R..[ST]",
    "PKC site": "[ST].[RK]",
    "CaMKII site": "R..[ST]",
    "CK1 site": "S..[ST]",
    "CK2 site": "[ST]..[ED]",
    "GSK3 site": "[ST]...[ST]P",
    "Mec1 and Tel1 site": "[ST]Q",
    "Polo site": "[DEN].[ST][FILMV]",
    "Aurora site": "[RK].[ST][ILV]",
    "Cbk1 site": "H.[RK]..[ST]",
    "Snf1 site": "[LMI].R..[ST]...[LI]",
    "Ime2 site": "RP.[ST]",
    "Cks1 docking": "[FILPV].TP",
    "Polo-box docking": "S[ST]P",
    "FHA binding": "T..[DIL]",
    "14-3-3 binding": "R..[ST].P",
    "cyclin docking": "[RK].L.[FLIV]",
    "MAPK docking": "[RK]{1,2}.{2,5}[LIV].[LIV]",
    "PP1 docking": "[RK].?[VI].[FW]",
    "calcineurin docking": "P.[IV].[IV]",
    "SH3 class I": "[RK]..P..P",
    "SH3 class II": "P..P.[RK]",
    "WW binding": "[LP]P.Y",
    "EH binding": "NPF",
    "EB1 binding": "S.IP",
    "PCNA binding": "Q..[ILM]..[FY]",
    "Atg8 binding": "[DE].?[WFY]..[LIV]",
    "SUMO site": "[VILMF]K.E",
    "SUMO binding": "[VIL][VIL].[VIL]",
    "D box": "R..L..[LIVM]",
    "KEN box": "KEN",
    "nuclear import": "K[KR].[KR]",
    "nuclear export": "L.{2,3}[LIVFM].{2,3}L.[LI]",
    "dileucine sorting": "[DE]...L[LI]",
    "N-glycosylation": "N[^P][ST]",
    "dibasic cleavage": "[KR]R",
}
PROPERTIES = {
    "acidic": "[DE]",
    "basic": "[KR]",
    "charged": "[DEKR]",
    "aliphatic": "[AILMV]",
    "aromatic": "[FWY]",
    "polar": "[QNST]",
    "chain expanding": "[DEKRP]",
}
CONTENT = {f"{letter} content": letter for letter in "SPTAHQNG"}
REPEATS = {f"{letter} repeat": letter + "{2,}" for letter in "QNSGEDKRP"} | {
    f"{letters} repeat": f"[{letters}]{{2,}}" for letters in ("QN", "SR", "PTS")
}
REPEATS |= {"RG repeat": "RG", "FG repeat": "FG"}
KINDS = {"motifs": MOTIFS, "properties": PROPERTIES, "content": CONTENT, "repeats": REPEATS}
