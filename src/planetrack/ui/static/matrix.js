// 3 x 3 matrices, as nine numbers row by row, and [x, y] points.

export const IDENTITY = [1, 0, 0, 0, 1, 0, 0, 0, 1];

export const scaling = (x, y, dx = 0, dy = 0) => [x, 0, dx, 0, y, dy, 0, 0, 1];

export const product = (...matrices) =>
  matrices.reduce((a, b) =>
    a.map((_, at) => [0, 1, 2].reduce((sum, k) => sum + a[at - (at % 3) + k] * b[3 * k + (at % 3)], 0)),
  );

export function inverse([a, b, c, d, e, f, g, h, i]) {
  const adjugate = [
    [e * i - f * h, c * h - b * i, b * f - c * e],
    [f * g - d * i, a * i - c * g, c * d - a * f],
    [d * h - e * g, b * g - a * h, a * e - b * d],
  ].flat();
  const determinant = a * adjugate[0] + b * adjugate[3] + c * adjugate[6];
  return adjugate.map((value) => value / determinant);
}

export function warp(m, [x, y]) {
  const w = m[6] * x + m[7] * y + m[8];
  return [(m[0] * x + m[1] * y + m[2]) / w, (m[3] * x + m[4] * y + m[5]) / w];
}

export function quadFromSquare([[x0, y0], [x1, y1], [x2, y2], [x3, y3]]) {
  const [g, h] = warp(inverse([x1 - x2, x3 - x2, 0, y1 - y2, y3 - y2, 0, 0, 0, 1]), [x0 - x1 + x2 - x3, y0 - y1 + y2 - y3]);
  return [x1 - x0 + g * x1, x3 - x0 + h * x3, x0, y1 - y0 + g * y1, y3 - y0 + h * y3, y0, g, h, 1];
}

export const between = (source, target) => product(quadFromSquare(target), inverse(quadFromSquare(source)));

export const asCss = ([a, b, c, d, e, f, g, h, i]) => `matrix3d(${[a, d, 0, g, b, e, 0, h, 0, 0, 1, 0, c, f, 0, i]})`;

export const distance = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);

export const isClockwise = ([a, b, c, d]) => (c[0] - a[0]) * (d[1] - b[1]) > (c[1] - a[1]) * (d[0] - b[0]);
