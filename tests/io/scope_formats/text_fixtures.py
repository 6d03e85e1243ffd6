"""Small text exports, written from the makers' layouts. Each holds ``VOLTS``, every 2 us."""

VOLTS = [0.5, -0.25, 0.125, 1.5, -1.0, 0.75]


def rows(form, comma=False):
    text = "".join(
        form.format(i=i, t=(i - 2) * 2e-6, ms=(i - 2) * 2e-3, v=v, mv=1000 * v, code=round(80 * v))
        + "\n"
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

YOKOGAWA = (
    '"Header Size",15\n"Model Name","DLM2000"\n"Comment",""\n"BlockNumber",1,1\n'
    '"TraceName","CH1     ","T       "\n"BlockSize",6,6\n"VUnit","V   ","mV  "\n'
    '"SampleRate",500000.0,500000.0\n"HResolution",2.000000E-06,2.000000E-06\n'
    '"HOffset",-4.000000E-06,-4.000000E-06\n"HUnit","s  ","s  "\n"DisplayBlockSize",6,6\n'
    '"DisplayPointNo.",1,1\n"Date","2020/01/01","2020/01/01"\n"Time","01:02:03.4","01:02:03.4"\n\n'
)
HANTEK = "#timebase=200000000(ps)\n,#voltbase=500000({})\n#size=6\n"
HANTEK_USB = "#CHANNEL:CH{}\n#CLOCK=20.0uS\n#SIZE=6\n#UNITS:V\n\n" + rows("{v:.4f}") + "\n"


def gw_instek(*sources, version="1.0B"):
    """At 312.5 mV a division, there are 80 codes to a volt."""
    settings = (
        "Memory Length,6,|Trigger Level,-12.0mV,|Source,{},|Vertical Units,V,|Label, ,|"
        "Probe Ratio,1.000E+01,|Vertical Scale,3.125E-01,|Vertical Position,-2.500E-01,|"
        "Horizontal Units,S,|Horizontal Position,2.000E-06,|Sampling Period,2.000E-06,|"
        "Time,08-Apr-21 15:43:51,|Waveform Data,,"
    )
    lines = ("".join(map(line.format, sources)) for line in settings.split("|"))
    return f"Format,{version},\n" + "\n".join(lines) + "\n"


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
    "Rigol, no index": (
        "CH1,CH2,Start,Increment,\nVolt,Volt,-4.0e-06,2.0e-06\n" + rows("{v:.2e},{v:.2e},"),
        ["CH1", "CH2"],
    ),
    "Rigol, no index, one channel": (
        "CH3,Start,Increment,\nVolt,-4.0e-06,2.0e-06\n" + rows("{v:.2e},"),
        ["CH3"],
    ),
    "Rigol, with a digital pod": (
        "X,CH1,D7-D0,Start,Increment,\nSequence,Volt,,-4.0e-06,2.0e-06\n" + rows("{i},{v},0x0A,"),
        ["CH1"],
    ),
    "Siglent SDS1000CML": (
        "Record Length,6,,Source,CH1,CH2\n"
        "Sample Interval,CH1:0.000002 CH2:0.000002,,Second,Volt,Volt\n"
        + "".join(
            f"{start},,{row}\n"
            for start, row in zip(
                ["Vertical Unit,CH1:V CH2:V", "Horizontal Scale,0.00001", *[","] * 4],
                rows("{t:.11f},{v:.5f},{v:.5f}").splitlines(),
                strict=True,
            )
        ),
        ["CH1", "CH2"],
    ),
    "GW Instek, fast": (gw_instek("CH2") + rows("{code},"), ["CH2"]),
    "GW Instek, two fast": (gw_instek("CH1", "CH2") + rows("{code}, ,{code}, ,"), ["CH1", "CH2"]),
    "GW Instek, detail": (gw_instek("CH2") + rows("{t:e},{v:.2e},") + "Null,\n" * 9, ["CH2"]),
    "GW Instek, two in detail": (gw_instek("CH1", "CH4") + rows("{t:e},{v}," * 2), ["CH1", "CH4"]),
    "Yokogawa": (YOKOGAWA + rows("  {t:.5E},  {v:.3E},  {mv:.3E},"), ["CH1", "T"]),
    "Yokogawa, values only": (YOKOGAWA + rows("          ,  {v:.3E},  {mv:.3E},"), ["CH1", "T"]),
    "Hantek": (HANTEK.format("uV") + rows("{t:.5E},{mv:.3f}"), ["1"]),
    "Hantek, one line": (
        "#timebase=40000000(ps),#voltbase=1000000(uV)\n\n" + rows("{t:.5E},{mv:.3f}"),
        ["1"],
    ),
    "Hantek, unlabelled volts": (HANTEK.format("mv/100") + rows("{t:.5E},{v:.3f}"), ["1"]),
    "Hantek, unlabelled millivolts": (HANTEK.format("mv/100") + rows("{t:.5E},{mv:.3f}"), ["1"]),
    "Owon VDS": (
        "#,Time(ms),CH1(mV)\n"
        + "".join(f"{i},{(2 - i) * 2e-3:.7f},{1000 * v:.2f}\n" for i, v in enumerate(VOLTS)),
        ["CH1"],
    ),
    "Owon HDS, no times": (
        "Channel\t\t\t  :,CH1\nFrequency\t\t\t  :,F=1.498kHz\nProbe attenuation\t  :,1X\n"
        "Voltage per ADC value:,20.00mV\nTime interval\t\t  :,2.00uS\n\nindex,CH1_Voltage(mV)\n"
        + rows("{i},{mv:.2f}"),
        ["CH1_Voltage"],
    ),
    "OpenHantek": ('"t / s","CH1 / V"\n' + rows("{t},{v}"), ["CH1"]),
    "a unit for the times": ("Time unit: ms\ntime,u (V)\n" + rows("{ms},{v}"), ["u"]),
    "a unit beside the rate, no times": ("Sample rate,500,kHz\n\nu (V)\n" + rows("{v}"), ["u"]),
    "labelled": ("n,t/ms,out_mV\n" + rows("{i},{ms},{mv}"), ["out"]),
    "a rate in a comment": ("# sample rate = 500 kHz\nu (V)\n" + rows("{v}"), ["u"]),
}
