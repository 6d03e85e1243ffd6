"""Small binary exports, written from the makers' layouts. Each holds ``CODES``."""

import io
import struct
import wave

import h5py
import numpy as np
from nptdms import ChannelObject, TdmsWriter
from scipy.io import savemat

CODES = np.array([0, 10, -20, 100, -100, 50, 7, 1])


def header(size, fields, order="<"):
    data = bytearray(size)
    for at, (layout, *values) in fields.items():
        struct.pack_into(order + layout, data, at, *values)
    return bytes(data)


def isf(name="Ch1", points="Y", short=False):
    """volts = (code - 20) * 0.004 + 0.1, from -50 us in steps of 80 ns."""
    text = (
        f':WFMP:BYT_N 1;ENC BIN;BN_F RP;BYT_O LSB;WFI "{name}";NR_P 8;PT_F {points};XUN "s";'
        'XIN 80E-9;XZE 0;PT_O 625;YUN "V";YMU 4E-3;YOF 148;YZE 0.1;:CURV #18'
        if short
        else f':WFMPRE:BYT_NR 2;ENCDG BINARY;BN_FMT RI;BYT_OR MSB;WFID "{name}, DC; 1V/div";'
        f'NR_PT 8;PT_FMT {points};XUNIT "s";XINCR 80E-9;XZERO 0;PT_OFF 625;YUNIT "V";'
        "YMULT 4E-3;YOFF 20;YZERO 0.1;:CURVE #216"
    )
    return text.encode() + ((CODES + 128).astype("u1") if short else CODES.astype(">i2")).tobytes()


def tektronix_wfm(version=3, order="<", frames=1, storage=0):
    """volts = code * 0.01 + 0.5, every 2 ns."""
    vertical, time, curve = {1: (166, 478, 800), 2: (168, 480, 802), 3: (168, 488, 818)}[version]
    size = curve + 20 + 54 * (frames - 1)
    fields = {
        0: ("10s", (b"\x0f\x0f" if order == "<" else b"\xf0\xf0") + b":WFM#00%d" % version),
        15: ("Bi", 2, size),
        72: ("I", frames - 1),
        122: ("i", 2),
        vertical: ("ddI20s", 0.01, 0.5, 0, b"V"),
        vertical + 72: ("ii", 0, storage),
        time: ("ddI20s", 2e-9, -8e-9, 12, b"s"),
        curve: ("5I", 0, 4, 20, 24, 24),
    }
    frame = np.pad(CODES, 2, constant_values=999).astype(order + "i2")
    return header(size, fields, order) + frame.tobytes() * frames


def trc(order="<", width=2, segments=1, record=0):
    """volts = code / 1024 - 0.25, every 2**-30 s."""
    times = 16 * segments if segments > 1 else 0
    fields = {
        0: ("16s16s", b"WAVEDESC", b"LECROY_2_3"),
        32: ("hh7I", width - 1, order == "<", 346, 6, 0, times, 0, 0, 8 * width),
        116: ("8i", 8, 8, 0, 7, 0, 1, 0, segments),
        156: ("ff", 2**-10, 0.25),
        176: ("fd", 2**-30, -1e-9),
        196: ("48s48s", b"V", b"S"),
        316: ("H", record),
        344: ("H", 2),
    }
    body = header(346 + 6 + times, fields, order) + CODES.astype(f"{order}i{width}").tobytes()
    return b"#9%09d" % len(body) + body


def keysight_bin(cookie=b"AG10", names=(b"1",), buffers=((1, CODES / 8),)):
    """Every 1 us."""
    wide = cookie.endswith(b"03")
    body = b""
    for name in names:
        fields = {0: ("4I", 140, len(buffers), len(buffers), 8), 32: ("ddII", 1e-6, -4e-6, 2, 1)}
        body += header(140, {**fields, 112: ("16s", name)})
        for kind, volts in buffers:
            body += struct.pack("<IHHQ" if wide else "<IHHI", 16 if wide else 12, kind, 4, 32)
            body += np.asarray(volts, "<f4").tobytes()
    start = struct.Struct("<4sQI" if wide else "<4sII")
    return start.pack(cookie, start.size + len(body), len(names)) + body


def keysight_hdf5(segments=1, points=8):
    """volts = code * 0.01 + 0.5, every 2 ns."""
    data = io.BytesIO()
    with h5py.File(data, "w") as file:
        group = file.create_group("Waveforms/Channel 1")
        group.attrs.update(XInc=2e-9, XOrg=0.0, YInc=0.01, YOrg=0.5, NumPoints=points)
        group.attrs.update(XUnits=np.bytes_("Second"), YUnits=np.bytes_("Volt"))
        for number in range(segments):
            name = f"Channel 1 Seg{number + 1}Data" if segments > 1 else "Channel 1Data"
            group[name] = (CODES + number).astype("i2")
    return data.getvalue()


def siglent_bin(version):
    """Channel 2 at 200 mV a division, offset by 50 mV, behind a probe of 10; 1 GSa/s."""
    switches, size, time, probes = {1: (0, 16, 212, 284), 4: (8, 40, 412, 580)}.get(
        version, (4, 40, 408, 576)
    )
    volts = () if version == 1 else (1, 1)
    fields = {
        0: ("II", version, 4096),
        switches: ("4I", 0, 1, 0, 0),
        switches + 16 + size: (f"dII{len(volts)}I", 200, 7, 0, *volts),
        switches + 16 + 5 * size: ("dI", 50, 7),
        time + 2 * size: ("IdI", 8, 1, 11),
        probes: ("4d", 1, 10, 1, 1),
    }
    if version < 3:
        return header(2048, fields) + (CODES + 128).astype("u1").tobytes()
    fields[probes + 32] = ("BB6x5i", 1, 0, 10, *[6400] * 4)
    return header(2048 * (version - 2), fields) + (CODES * 256 + 32768).astype("<u2").tobytes()


def rigol_wfm(mode=0):
    """A DS2000's channel 1 at 0.5 V a division, offset by 0.25 V; 2 MSa/s."""
    fields = {
        0: ("4s20s20sH", b"\xa5\xa5\x38\0", b"DS2A000", b"00.03", 1),
        64: ("B3xI", 1, 500),
        84: ("H", mode),
        92: ("If", 8, 2e6),
        120: ("B7xffBB", 1, 0.5, 0.25, 0, 2),
        244: ("III", 8, 0, 8),
    }
    return header(500, fields) + (CODES + 127).astype("u1").tobytes()


def rigol_4000_wfm():
    """Channel 2 at 0.5 V a division of 32 codes, offset by 0.25 V; 2 MSa/s."""
    fields = {
        0: ("4s20s", b"\xa5\xa5\x38\0", b"DS4A000"),
        64: ("B3xII", 2, 0, 700),
        100: ("f", 2e6),
        152: ("B7xffBB", 1, 0.5, 0.25, 0, 2),
        268: ("I", 8),
    }
    return header(700, fields) + (CODES + 127).astype("u1").tobytes()


def tdms(coefficients=(0.5, 0.01)):
    """volts are that polynomial of the code, every 20 us."""
    scale = {f"NI_Scale[0]_Polynomial_Coefficients[{at}]": c for at, c in enumerate(coefficients)}
    properties = {
        "NI_Number_Of_Scales": 1,
        "NI_Scale[0]_Scale_Type": "Polynomial",
        "NI_Scale[0]_Polynomial_Coefficients_Size": len(coefficients),
        "wf_increment": 2e-5,
        "unit_string": "Volts",
        **scale,
    }
    return tdms_of(ChannelObject("Run", "ai0", CODES.astype("i2"), properties))


def tdms_of(*channels):
    data = io.BytesIO()
    with TdmsWriter(data) as writer:
        writer.write_segment(channels)
        return data.getvalue()


def mat(compressed=False):
    data = io.BytesIO()
    variables = {"u": CODES / 8, "about": {"model": "scope", "dt": 1e-9}}
    savemat(data, variables, do_compression=compressed)
    # Without the date, so that the seeded damage is the same each day.
    return b"MATLAB 5.0".ljust(116, b"\0") + data.getvalue()[116:]


def rohde_schwarz():
    """The header and the samples: volts = code * 0.01 + 0.3, every 25 ps."""
    values = {
        "ByteOrder": "eRS_BYTE_ORDER_MSB_FIRST",
        "TraceType": "eRS_TRACE_TYPE_NORMAL",
        "Source": "eRS_SIGNAL_SOURCE_CH2_TR1",
        "NumberOfAcquisitions": 1,
        "LeadingSettlingSamples": 2,
        "RecordLength": 8,
        "XStart": -1e-10,
        "XStop": 1e-10,
        "VerticalScale": 0.253,
        "VerticalDivisionCount": 10,
        "NofQuantisationLevels": 253,
        "VerticalPosition": 1,
        "VerticalOffset": 0.553,
    }
    lines = "".join(f'<Prop Name="{name}" Value="{value}"/>' for name, value in values.items())
    xml = f'<?xml version="1.0"?><Database><Group>{lines}</Group></Database>'
    return xml.encode(), struct.pack("<II", 0, 12) + np.pad(CODES, 2).astype("i1").tobytes()


def pcm(width, channels=1):
    """Full scale is 128 of ``CODES``. Every second channel is inverted."""
    data = io.BytesIO()
    with wave.open(data, "wb") as file:
        file.setparams((channels, width, 48_000, 0, "NONE", ""))
        for code in np.outer(CODES, (-1) ** np.arange(channels)).ravel().tolist():
            file.writeframes(bytes(width - 1) + bytes([(code + 128 * (width == 1)) % 256]))
    return data.getvalue()
