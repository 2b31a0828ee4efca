/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The strip with the selection's activity over the whole recording, and the selected range. */

/** @returns {() => void} what draws it */
function makeOverview() {
    const HEIGHT = AXIS + 26;
    const canvas = canvasElement("overview"), sumCharts = makeActivity();
    const scale = () =>
        ({ start: profile.start, end: profile.end, width: canvas.clientWidth || 1 });

    enableDragging(canvas, element("overview-shade"), scale,
                   event =>
                       currentRange().isSet && moveRange(0, 1, timeOf(scale(), event.offsetX)));
    canvas.onmousemove = event => showDetails(
        `${formatSeconds(timeOf(scale(), event.offsetX) / 1e6)}  ·  Drag to select a range.`);
    canvas.onkeydown = event => dispatchKey(event, {
        ...ZOOM_KEYS,
        ArrowUp: ZOOM_KEYS["+"],
        ArrowDown: ZOOM_KEYS["-"],
        ArrowLeft: () => moveRange(-0.25, 1),
        ArrowRight: () => moveRange(0.25, 1),
        ...currentRange().isSet ? { Escape: () => navigate({ from: 0, to: 0 }) } : {},
    });

    return () => {
        /* The tracks below have a scroll bar, and their axis is to line up with this one. */
        canvas.style.width = `${element("tracks").clientWidth}px`;

        const context = prepareCanvas(canvas, HEIGHT), whole = scale(), threads = selectedThreads();
        const range = currentRange(), left = xOf(whole, range.start), right = xOf(whole, range.end);
        const drawActivity = sumCharts([threads, whole.width], {
            scale: whole,
            rows: 1,
            rowOfThread: Int32Array.from(threads, isSelected => isSelected - 1)
        });

        drawAxis(context, whole, HEIGHT);
        drawActivity(context, 0, HEIGHT, HEIGHT - AXIS);
        if (!range.isSet)
            return;

        context.globalAlpha = 0.7;
        context.fillStyle = themeColour("page");
        context.fillRect(0, AXIS, left, HEIGHT);
        context.fillRect(right, AXIS, whole.width - right, HEIGHT);
        context.globalAlpha = 1;
        context.strokeStyle = themeColour("accent");
        context.strokeRect(left + 0.5, 0.5, Math.max(right - left - 1, 1), HEIGHT - 1);
    };
}
