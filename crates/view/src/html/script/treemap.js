// The treemap's layout.
/* exported squarify */

/**
 * The squarified layout: each row along the shorter side takes boxes while that makes them more square.
 * @param {number[]} weights Largest first.
 * @param {Box} room
 */
function squarify(weights, room) {
  let { x, y, width, height } = room;
  const scale = (width * height) / weights.reduce((sum, weight) => sum + weight, 0);
  const areas = weights.map((weight) => weight * scale);
  /** @type {Box[]} */
  const boxes = [];
  while (boxes.length < areas.length) {
    const [start, side, isWide] = [boxes.length, Math.min(width, height), width >= height];
    const worst = (/** @type {number} */ last, /** @type {number} */ sum) =>
      Math.max((side ** 2 * areas[start]) / sum ** 2, sum ** 2 / (side ** 2 * areas[last]));
    let [end, sum] = [start + 1, areas[start]];
    while (end < areas.length && worst(end, sum + areas[end]) <= worst(end - 1, sum)) sum += areas[end++];
    const depth = sum / side;
    let along = isWide ? y : x;
    for (const length of areas.slice(start, end).map((area) => area / depth)) {
      boxes.push(isWide ? { x, y: along, width: depth, height: length } : { x: along, y, width: length, height: depth });
      along += length;
    }
    if (isWide) [x, width] = [x + depth, width - depth];
    else [y, height] = [y + depth, height - depth];
  }
  return boxes;
}
