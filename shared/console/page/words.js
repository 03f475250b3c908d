// Which language the page speaks. The type checker sees to it that both have every word.

import { chinese } from "./words/chinese.js";
import { english } from "./words/english.js";

/** @type {"en" | "zh-CN"} */
let chosen = (localStorage.getItem("language") ?? navigator.language).startsWith("zh") ? "zh-CN" : "en";

export const language = () => chosen;

export function switchLanguage() {
  chosen = chosen === "en" ? "zh-CN" : "en";
  localStorage.setItem("language", chosen);
}

export const words = () => (chosen === "en" ? english : chinese);
