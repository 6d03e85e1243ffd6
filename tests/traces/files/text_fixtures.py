"""Small text exports, written from the makers' layouts. Each holds ``VOLTS``, every 2 us."""

VOLTS = [0.5, -0.25, 0.125, 1.5, -1.0, 0.75]


def rows(form, comma=False):
    text = "".join(
        form.format(i=i, t=(i - 2) * 2e-6, ms=(i - 2) * 2e-3, v=v, mv=1000 * v) + "\n"
        for i, v in enumerate(VOLTS)
    )
    return text.replace(".", ",") if comma else text


def beside(settings, channels=1):
    starts = [*settings, *[",,"] * len(VOLTS)]
    lines = zip(starts, rows("{t:.9e},{v}").splitlines(), strict=False)
    return "".join(",,".join([f"{start},{line}"] * channels) + "\n" for start, line in lines)


def lvm(x_columns, header, data, separator="\t", comma=False, blocks=1):
    top = (
        f"LabVIEW Measurement|\nWriter_Version|2\nX_Columns|{x_columns}\n***End_of_Header***|\n|\n"
    )
    text = top + "|\n".join([header + data] * blocks)
    return (text.replace(".", ",") if comma else text).replace("|", separator)


LVM_HEADER = (
    "Channels|2||\nSamples|6|6|\nY_Unit_Label|Volts|mV|\nX_Dimension|Time|Time|\nX0|0.0E+0|0.0E+0|\n"
    "Delta_X|2.000000E-6|2.000000E-6|\n***End_of_Header***|||\nX_Value|ai0|ai1|Comment\n"
)
LVM_MULTI = (
    "Channels|2|||\nY_Unit_Label|Volts||Volts|\nDelta_X|2.0E-6||2.0E-6|\n***End_of_Header***||||\n"
    "X_Value|ai0|X_Value|ai1|Comment\n"
)
INFINIIUM = (
    "Revision:,0\nType:,interpolation\nPoints:,6\nXInc:,2.0E-06\nXOrg:,-4.0E-06\nXUnits:,Second\n"
    "YInc:,1.5E-05\nYOrg:,0.25\nYUnits:,Volt\nFrame:,DSO9104A:MY1\nDate:,1 JAN 2020\nData:,\n"
)
INFINIIUM_COLUMNS = (
    ",Channel 1,Channel {}\nRevision:,0,0\nPoints:,6,6\nXInc:,2.0E-06,2.0E-06\n"
    "XOrg:,-4.0E-06,-4.0E-06\nYUnits:,Volt,Volt\nMax Bandwidth:,1.0E+09,1.0E+09\n"
)
LECROY = "LECROYHDO6104,1,Waveform\nSegments,{},SegmentSize,6\nSegment,TrigTime,TimeSinceSegment1\n"
TEKTRONIX = (
    "Model,MDO3024\nFirmware Version,1.30\n\nPoint Format,{},\nHorizontal Units,s,s\n"
    "Sample Interval,2.0e-06,2.0e-06\nRecord Length,6,6\nGating,0.0% to 100.0%,\n"
    "Vertical Units,V,mV\nVertical Scale,0.5,0.5\n,,\nLabel,,\nTIME,CH1,CH2\n"
)

# The text, and the names of its channels.
EXPORTS = {
    "Tektronix MDO": (TEKTRONIX.format("Y") + rows("{t:.4e},{v},{mv}") + "\n", ["CH1", "CH2"]),
    "Tektronix MSO5": (
        "Model,MSO54\nChannel,CH1,,Channel,CH3\nHorizontal Units,s,,Horizontal Units,s\n"
        "Sample Interval,2.0e-06,,Sample Interval,2.0e-06\nRecord Length,6,,Record Length,6\n"
        "Vertical Units,V,,Vertical Units,V\n,,,,\nTIME,CH1,,TIME,CH3\n"
        + rows("{t:.8e},{v},,{t:.8e},{v}"),
        ["CH1", "CH3"],
    ),
    "Tektronix DPO2000": (
        "Model,DPO2024\nRecord Length,6,\nVertical Units,V,\nTIME,CH1,CH1 Peak Detect\n"
        + rows("{t:.5e},{v},2"),
        ["CH1"],
    ),
    "Tektronix DPO7000": (
        beside(['"Record Length",6,"Points"', '"Sample Interval",2e-006,s', '"",,'], channels=2),
        ["1", "2"],
    ),
    "Tektronix TDS": (beside(["Record Length,6.0e+00,", "Source,CH2,"]), ["CH2"]),
    "Keysight InfiniiVision": (
        "x-axis,1,3\nsecond,Volt,Volt\n-6.0E-06,,\n" + rows("{t:+.4E},{v:+E},{v:+E}"),
        ["1", "3"],
    ),
    "Keysight Infiniium": (INFINIIUM + rows("{t:.8E},{v:.5E}"), ["1"]),
    "Keysight Infiniium, values only": (INFINIIUM + rows("{v:.5E}"), ["1"]),
    "Keysight Infiniium, columns": (
        INFINIIUM_COLUMNS.format(2) + "Time Tags,double,double\n" + rows("{t:.8E},{v},{v}"),
        ["Channel 1", "Channel 2"],
    ),
    "Rigol DS1000E": ("X,CH1,\nSecond,Volt,\n" + rows("{t:.7e},{v:.2e},"), ["CH1"]),
    "Rigol DS1000B": (",CH2\nSecond,Volt\n" + rows("{t:.5e},{v:.2e}, "), ["CH2"]),
    "Rigol DS2000": (
        "X,CH2,Start,Increment,\nSequence,VOLT,-4.0e-06,2.0e-06\n" + rows("{i},{v:.2e},"),
        ["CH2"],
    ),
    "Rigol MSO5000": (
        "Time(s),CH1(V),t0 = -4e-06s, tInc = 2e-06s,\n" + rows("{t:.3e},{v:+E},,"),
        ["CH1"],
    ),
    "Rigol DHO": ("CH4V,t0 =-4.0e-06, tInc = 2.000000e-06,\n" + rows("{v:e},,"), ["CH4"]),
    "Siglent SDS1000X-E": (
        "Record Length,Analog:6\nSample Rate,500000.0\nVertical Scale,CH1: 0.05\n"
        "Horizontal Scale, 0.000010000\nSecond,Volt\n" + rows("{t:.11f},{v:.5f}"),
        ["CH1"],
    ),
    "Siglent SDS2000X": (
        "Record Length,Analog:6\nSample Interval,2.000000E-06\nVertical Units,CH1:V,CH2:V\n"
        "Vertical Scale,+2.0E+00,+2.0E+00\nModel,SDS2104X\nSource,CH1,CH2\nSecond,Value,Value\n"
        + rows("{t:+E},{v:+E},{v:+E}"),
        ["CH1", "CH2"],
    ),
    "LeCroy": (
        (LECROY.format(1) + "#1,01-Jan-2024 10:00:00,0\nTime,Ampl\n").replace(",", " ")
        + rows("{t:g} {v}"),
        ["Ampl"],
    ),
    "Rohde & Schwarz RTB": ("in s,C1 in V\n" + rows("{t:.5E},{v:.5E}"), ["C1"]),
    "Rohde & Schwarz HMO": ("[s],CH1[V]\n" + rows("{t:.5E},{v:.5E}"), ["CH1"]),
    "PicoScope": (
        "Zeit;Kanal A;Kanal B\n(ms);(V);(mV)\n\n" + rows("{ms:.8f};{v:.8f};{mv:.8f}", comma=True),
        ["Kanal A", "Kanal B"],
    ),
    "Digilent": (
        "#Digilent WaveForms Oscilloscope Acquisition\n#Sample rate: 500001Hz\n#Samples: 6\n\n"
        "Time (s),Channel 1 (V)\n" + rows("{t},{v}"),
        ["Channel 1"],
    ),
    "Moku": (
        "% Moku:Lab Data Logger\n% Ch 1, DC coupling\n% Time (s), Input 1 (V)\n"
        + rows("{t:.12e}, {v:.6e}"),
        ["Input 1"],
    ),
    "LabVIEW, one time": (lvm("One", LVM_HEADER, rows("{t:E}|{v:f}|{mv:f}"), ","), ["ai0", "ai1"]),
    "LabVIEW, no times": (lvm("No", LVM_HEADER, rows("|{v:f}|{mv:f}"), comma=True), ["ai0", "ai1"]),
    "LabVIEW, all times": (lvm("Multi", LVM_MULTI, rows("{t:E}|{v}|{t:E}|{v}")), ["ai0", "ai1"]),
    "labelled": ("n,t/ms,out_mV\n" + rows("{i},{ms},{mv}"), ["out"]),
    "a rate in a comment": ("# sample rate = 500 kHz\nu (V)\n" + rows("{v}"), ["u"]),
}
