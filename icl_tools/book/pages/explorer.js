// The explorer's menus. Each offers only what was scored for the choices before it, and the address keeps the choice.
function explore(menus, rows, specification) {
  const place = document.getElementById("icl-explorer");
  const selects = menus.map((name) => document.querySelector(`#icl-menus select[name=${name}]`));
  let drawing = Promise.resolve();

  function choose(wanted) {
    let chosen = rows;
    for (const select of selects) {
      const values = [...new Set(chosen.map((row) => row[select.name]))];
      select.replaceChildren(...values.map((value) => new Option(value, value)));
      select.value = values.includes(wanted.get(select.name)) ? wanted.get(select.name) : values[0];
      chosen = chosen.filter((row) => row[select.name] === select.value);
    }
    const [first] = chosen;
    document.getElementById("icl-choice").textContent = `${first.model}, ${first.task}, ${first.method} scoring`;
    const chart = structuredClone({ ...specification, datasets: { rows: chosen } });
    chart.layer.at(-1).encoding.x.title = first.axis;
    drawing = drawing.then((last) => {
      last?.finalize();
      return vegaEmbed(place, chart, { renderer: "svg", actions: false });
    });
  }

  function change() {
    const address = new URL(location);
    choose(new Map(selects.map((select) => [select.name, select.value])));
    selects.forEach((select) => address.searchParams.set(select.name, select.value));
    history.replaceState(null, "", address);
  }

  selects.forEach((select) => select.addEventListener("change", change));
  choose(new URL(location).searchParams);
  // Vega measures its place only when the window changes, and the book's sidebar goes on moving after that.
  new ResizeObserver(() => dispatchEvent(new Event("resize"))).observe(place);
}
