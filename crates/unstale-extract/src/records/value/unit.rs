//! Units of measure. Each quantity has one unit in the fields, so that `800 g` is less than `1.2 kg`.

/// For each quantity: its units, the spellings of each, and how many of the first one it is.
const QUANTITIES: &[&[(&str, f64)]] = &[
    &[
        ("kg kgs kilogram kilograms", 1.0),
        ("g gr gram grams", 1e-3),
        ("mg", 1e-6),
        ("lb lbs pounds", 0.453_592_37),
        ("oz ounces", 0.028_349_523_125),
    ],
    &[
        ("cm centimetres centimeters", 1.0),
        ("mm millimetres millimeters", 0.1),
        ("m metre metres meter meters", 100.0),
        ("km", 1e5),
        ("in inch inches zoll \" ″ ”", 2.54),
        ("ft feet", 30.48),
        ("mi miles", 160_934.4),
    ],
    &[
        ("h hr hrs hour hours std stunden", 1.0),
        ("min mins minute minutes", 1.0 / 60.0),
        ("s sec seconds", 1.0 / 3600.0),
        ("ms", 1.0 / 3_600_000.0),
        ("day days", 24.0),
        ("week weeks", 168.0),
    ],
    &[("month months", 1.0), ("year years yr yrs", 12.0)],
    &[("l litre litres liter liters", 1.0), ("ml", 1e-3), ("cl", 1e-2)],
    &[("GB", 1.0), ("TB", 1e3), ("MB", 1e-3), ("KB kB", 1e-6)],
    &[("Mbps Mbit/s", 1.0), ("Gbps Gbit/s", 1e3)],
    &[("W watt watts", 1.0), ("kW", 1e3), ("mW", 1e-3)],
    &[("Wh", 1.0), ("kWh", 1e3)],
    &[("mAh", 1.0), ("Ah", 1e3)],
    &[("Hz", 1.0), ("kHz", 1e3), ("MHz", 1e6), ("GHz", 1e9)],
    &[("km/h kph", 1.0), ("mph", 1.609_344)],
    &[("m² m2 sqm", 1.0), ("ft² sqft", 0.092_903_04)],
    &[("V volt volts", 1.0)],
    &[("% percent", 1.0)],
    &[("°C", 1.0)],
    &[("dB", 1.0)],
    &[("MP", 1.0)],
    &[("rpm", 1.0)],
];

/// Words in a column's name that imply a customary unit, to which its values are converted instead of the usual one.
const CUSTOMS: [(&str, &str); 5] =
    [("screen", "in"), ("display", "in"), ("diagonal", "in"), ("latency", "ms"), ("response", "ms")];

/// What a number that is followed by `unit` is multiplied by, in a column of this name. None for what is no unit.
pub fn factor(unit: &str, column: &str) -> Option<f64> {
    let (spaced, unit) = (unit.starts_with(' '), unit.trim().trim_end_matches('.'));
    // `5G` is a network, `1990s` a decade and `10m` anything, so one letter must be as the table has it.
    let exact = unit.chars().count() == 1 && unit != "L";
    if !spaced && matches!(unit, "m" | "s") {
        return None;
    }
    QUANTITIES.iter().find_map(|units| {
        let size = size_of(units, |name| name == unit || (!exact && is_same_word(name, unit)))?;
        let last = column.rsplit('_').next().unwrap_or(column);
        let named = size_of(units, |name| name.eq_ignore_ascii_case(last) && (last != "min" && last != "in"));
        let customary = || {
            let (_, custom) = CUSTOMS.iter().find(|(word, _)| column.split('_').any(|part| part == *word))?;
            size_of(units, |name| name == *custom)
        };
        Some(size / named.or_else(customary).unwrap_or(1.0))
    })
}

/// Multiplies, and rounds to twelve digits, so that 300 g is exactly 0.3 kg.
pub fn scaled(value: f64, factor: f64) -> f64 {
    if factor == 1.0 { value } else { format!("{:.11e}", value * factor).parse().unwrap_or(value * factor) }
}

fn size_of(units: &[(&str, f64)], is_it: impl Fn(&str) -> bool) -> Option<f64> {
    units.iter().find(|(names, _)| names.split(' ').any(&is_it)).map(|(_, size)| *size)
}

/// Compares units without regard to case, except that `MW` must not match `mW`.
fn is_same_word(name: &str, unit: &str) -> bool {
    name.eq_ignore_ascii_case(unit) && unit != "MW"
}
