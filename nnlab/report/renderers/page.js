// Each .player holds images whose frames are all present. This script selects the visible one.
const TOTAL_MILLISECONDS = 8000;

for (const player of document.querySelectorAll(".player")) {
  const epochs = player.dataset.epochs.split(" ").map(Number);
  const framesByPanel = [...player.querySelectorAll("figure")].map((figure) =>
    figure.querySelectorAll(".frame"),
  );
  const button = player.querySelector("button");
  const slider = player.querySelector("input");
  const counter = player.querySelector("output");
  const lastIndex = epochs.length - 1;
  const interval = Math.min(Math.max(TOTAL_MILLISECONDS / epochs.length, 80), 500);
  let currentIndex = lastIndex;
  let timer = null;

  const showFrame = (index) => {
    for (const frames of framesByPanel) {
      frames[currentIndex].classList.remove("current");
      frames[index].classList.add("current");
    }
    currentIndex = index;
    slider.value = index;
    counter.value = `Epoch ${epochs[index].toLocaleString("en")}`;
    slider.setAttribute("aria-valuetext", counter.value);
  };

  const pausePlayback = () => {
    clearInterval(timer);
    timer = null;
    button.textContent = "Play";
  };

  const startPlayback = () => {
    if (currentIndex === lastIndex) showFrame(0);
    button.textContent = "Pause";
    timer = setInterval(() => {
      showFrame(currentIndex + 1);
      if (currentIndex === lastIndex) pausePlayback();
    }, interval);
  };

  button.addEventListener("click", () => (timer === null ? startPlayback() : pausePlayback()));
  slider.addEventListener("input", () => {
    pausePlayback();
    showFrame(slider.valueAsNumber);
  });
  showFrame(lastIndex);
  button.hidden = false;
  slider.hidden = false;
}
