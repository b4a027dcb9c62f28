//! The ratios as a bar chart.

const ROW: usize = 24;
const LEFT: f64 = 140.0;
const WIDTH: f64 = 420.0;

pub fn svg(ratios: &[(&str, f64)]) -> String {
    let scale = WIDTH / ratios.iter().map(|(_, ratio)| *ratio).fold(1.0, f64::max);
    let bar = |(row, (workload, ratio)): (usize, &(&str, f64))| {
        let (top, width) = (44 + row * ROW, ratio * scale);
        let (base, label, end) = (top + 13, LEFT - 8.0, LEFT + width + 6.0);
        format!(
            "<text x='{label}' y='{base}' text-anchor='end'>{workload}</text>\
             <rect x='{LEFT}' y='{top}' width='{width:.1}' height='17' rx='2' fill='#b7410e'/>\
             <text x='{end:.1}' y='{base}'>{ratio:.1}x</text>\n"
        )
    };
    let (bars, height, level) =
        (ratios.iter().enumerate().map(bar).collect::<String>(), 56 + ratios.len() * ROW, LEFT + scale);
    format!(
        "<svg xmlns='http://www.w3.org/2000/svg' width='620' height='{height}' font-family='sans-serif' font-size='13' fill='#222'>\n\
         <rect width='100%' height='100%' fill='#fff'/>\n\
         <text x='16' y='24' font-weight='bold'>Times as fast as the fastest peer on each workload (the line is 1x)</text>\n\
         {bars}<path d='M{level:.1} 38V{}' stroke='#222' stroke-dasharray='3 3'/>\n</svg>\n",
        height - 12
    )
}
